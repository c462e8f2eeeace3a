// The layout of a PDF report. as_pdf.py gives it the blocks of document.py, by the names of their classes.
#let report = json(bytes(sys.inputs.report))
#let style = json(bytes(sys.inputs.style))
#let color(name) = rgb(style.colors.at(name))
#let length(name) = style.lengths.at(name) * 1pt

// Users' text. Unicode's isolates give it the direction of its own first letter. A word that is wider than
// its room would run over its neighbour, so it may break between any two letters.
#let typed(words) = layout(room => {
  show regex("\S{8,}"): word => context {
    if measure(word.text).width > room.width { word.text.clusters().map(box).join() } else { word }
  }
  "\u{2068}" + words + "\u{2069}"
})

#set document(title: report.title, date: none)
// Without ligatures, a search finds "office" in any reader.
#set text(font: "DejaVu Sans", size: 9pt, fill: color("ink"), ligatures: false, overhang: false)
#set block(spacing: 11pt)
#let letters = report.title.clusters()
#set page(
  paper: "a4", margin: (x: (210mm - length("width")) / 2, top: 16mm, bottom: 19mm),
  footer: context text(7.5pt, color("muted"), grid(
    columns: (1fr, 15%), align: (left, right),
    typed(if letters.len() > 60 { letters.slice(0, 60).join() + "…" } else { report.title }),
    counter(page).display("1 / 1", both: true),
  )),
)
#show heading: it => block(
  width: 100%, above: 22pt, inset: (bottom: 6pt), stroke: (bottom: 0.6pt + color("rule")), sticky: true,
  text(12.5pt, color("accent"), it.body),
)

#let with-swatch(fill, body) = if fill == none { body } else {
  grid(columns: (length("swatch"), 1fr), move(dy: -0.5pt, square(size: 7pt, fill: rgb(fill))), body)
}

#let key-figures(values) = grid(
  columns: (1fr,) * values.len(), gutter: 6pt, inset: 8pt, fill: color("shade"),
  ..values.pairs().map(((name, value)) => stack(
    spacing: 7pt, text(13pt, color("accent"), strong(value)), text(7.5pt, color("muted"), typed(name)),
  )),
)

#let bar(each, mark) = block(width: 100%, height: 6pt, {
  let width = calc.max(each.end - each.start, 0.008) * 100%
  place(dx: each.start * 100%, dy: -1pt, rect(width: width, height: 8pt, fill: rgb(each.color)))
  if mark != none { place(dx: mark * 100%, dy: -4.5pt, line(angle: 90deg, length: 15pt, stroke: 0.7pt)) }
})

#let data-table(columns) = {
  let gap = length("gap")
  let takers = columns.filter(each => each.stretches)
  let spare = length("width") + gap - columns.map(each => each.width_pt * 1pt).sum()
  let share(each) = if takers == () { 1 / columns.len() } else { int(each.stretches) / takers.len() }
  let widths = columns.map(each => each.width_pt * 1pt + spare * share(each))
  widths.first() -= gap  // Every other column has a gap before it.
  let cell(column, row) = if column.bars != none { bar(column.bars.at(row), column.mark) } else if column.is_number {
    column.cells.at(row)
  } else {
    with-swatch(if column.swatches != none { column.swatches.at(row) }, typed(column.cells.at(row)))
  }
  set text(length("cell"))
  set par(leading: 4.5pt)
  set grid.cell(breakable: false)
  grid(
    columns: widths,
    // The gap is a point short, so that rounding can't wrap a cell that just fits.
    inset: (x, _) => if columns.at(x).fills != none { (x: gap / 2 - 0.5pt, y: 4.5pt) } else {
      (left: if x > 0 { gap - 1pt } else { 0pt }, y: 4.5pt)
    },
    fill: (x, y) => if y > 0 and columns.at(x).fills != none { rgb(columns.at(x).fills.at(y - 1)) },
    align: (x, y) => if columns.at(x).is_number { right } else { left } + if y == 0 { bottom } else { top },
    stroke: (_, y) => (bottom: if y == 0 { 0.7pt + color("ink") } else { 0.4pt + color("rule") }),
    grid.header(..columns.map(each => strong(typed(each.heading)))),
    ..range(columns.first().cells.len()).map(row => columns.map(each => cell(each, row))).flatten(),
  )
}

#let picture(each) = {
  let width = each.width_pt * 1pt
  let drawing = image("pictures.pdf", page: each.page, width: width)
  if each.color == none { align(center, drawing) } else {
    let title = text(8pt, strong(typed(each.title)))
    let caption = text(7.5pt, color("muted"), typed(each.caption))
    let parts = stack(spacing: 5pt, drawing, with-swatch(each.color, title), caption)
    block(width: width, breakable: false, parts)
  }
}

#block(text(19pt, color("accent"), strong(typed(report.title))))
#if report.subtitle != "" { block(text(11pt, color("muted"), typed(report.subtitle))) }

#for (before, part) in ((kind: none), ..report.blocks).zip(report.blocks) {
  if part.kind == "Heading" {
    heading(typed(part.text))
  } else if part.kind == "Paragraph" {
    set text(7.5pt, color("muted")) if part.is_note
    // The paragraph that opens a section stays on the page of what it introduces.
    block(sticky: before.kind == "Heading", typed(part.text))
  } else if part.kind == "Code" {
    block(width: 100%, inset: 8pt, fill: color("shade"), text(8pt, typed(part.text)))
  } else if part.kind == "KeyFigures" {
    key-figures(part.values)
  } else if part.kind == "PrintedTable" {
    block(breakable: part.columns.first().cells.len() > 14, data-table(part.columns))
  } else if part.kind == "Pictures" {
    grid(columns: (1fr,) * part.per_row, gutter: length("gutter"), ..part.pictures.map(picture))
  } else {
    panic("There is no layout for a " + part.kind)
  }
}
