"""Small OpenStreetMap extracts."""


def write_extract(path, ways):
    """Each way is its places and its tags, as "key=value key=value". Ids fall, as an editor's do."""
    ids = {}
    for places, _ in ways:
        for place in places:
            ids.setdefault(place, -1 - len(ids))
    xml = [f'<node id="{node}" lon="{lon}" lat="{lat}"/>' for (lon, lat), node in ids.items()]
    for number, (places, tags) in enumerate(ways, start=1):
        xml += [f'<way id="{number}">', *(f'<nd ref="{ids[place]}"/>' for place in places)]
        xml += ['<tag k="{}" v="{}"/>'.format(*tag.replace("~", " ").split("=")) for tag in tags.split()]
        xml.append("</way>")
    path.write_text('<?xml version="1.0"?>\n<osm version="0.6">\n' + "\n".join(xml) + "\n</osm>\n")
    return path
