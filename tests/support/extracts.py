"""Small OpenStreetMap extracts."""


def write_extract(path, ways):
    """Each way is its places and its tags, as "key=value key=value". Ids fall, as an editor's do."""
    ids = {}
    for places, _ in ways:
        for place in places:
            ids.setdefault(place, -1 - len(ids))
    nodes = {node: place for place, node in ids.items()}
    return write_osm(path, nodes, [([ids[place] for place in places], tags) for places, tags in ways])


def write_osm(path, nodes, ways, *, node_tags=None, relations=(), ways_first=False):
    """`nodes` maps ids to places. Ways and relations are their members' ids and tags, and count from 1."""

    def tagged(tags):
        return "".join(
            '<tag k="{}" v="{}"/>'.format(*tag.replace("~", " ").split("=")) for tag in tags.split()
        )

    def listed(name, member, items):
        return [
            f'<{name} id="{number}">{"".join(map(member.format, ids))}{tagged(tags)}</{name}>'
            for number, (ids, tags) in enumerate(items, start=1)
        ]

    points = [
        f'<node id="{node}" lon="{lon}" lat="{lat}">{tagged((node_tags or {}).get(node, ""))}</node>'
        for node, (lon, lat) in nodes.items()
    ]
    lines = listed("way", '<nd ref="{}"/>', ways)
    xml = lines + points if ways_first else points + lines
    xml += listed("relation", '<member type="way" ref="{}" role=""/>', relations)
    path.write_text('<?xml version="1.0"?>\n<osm version="0.6">\n' + "\n".join(xml) + "\n</osm>\n")
    return path
