"""Cut matplotlib's DejaVu Sans down to the Latin letters that geocluster ships.

python scripts/cut_fonts.py
"""

from fontTools import subset

from geocluster.maps.rendering.latin import FONT_NAMES, FONTS, LETTERS, WHOLE_FONTS

options = subset.Options(legacy_kern=True, hinting=False, notdef_outline=True)
options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
for name in FONT_NAMES:
    font, subsetter = subset.load_font(WHOLE_FONTS / name, options), subset.Subsetter(options)
    subsetter.populate(text="".join(LETTERS))
    subsetter.subset(font)
    subset.save_font(font, FONTS / name, options)
