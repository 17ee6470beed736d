"""Draws step charts side by side, as SVG that reads on a light or a dark page."""

import math

Lines = dict[str, list[tuple[float, float]]]
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 300, 180, 40, 50, 45
STROKES = ('stroke="#2f81f7"', 'stroke="#d4801a" stroke-dasharray="5 3"')


def tick(most: float) -> float:
    """A round step that divides the axis into six parts at most."""
    unit = 10.0 ** math.floor(math.log10(most / 6))
    return next(unit * it for it in (1, 2, 5, 10) if most / (unit * it) <= 6)


def panel(label: str, top: int, lines: Lines) -> list[str]:
    right = max(1, *(x for points in lines.values() for x, _ in points))
    parts = [f'<text x="{WIDTH / 2}" y="{HEIGHT + 36}">{label}</text>']
    for level in range(top + 1):
        y = HEIGHT * (1 - level / top)
        parts.append(f'<path d="M0 {y:.0f}H{WIDTH}" stroke="#8885"/>')
        parts.append(f'<text x="-12" y="{y + 4:.0f}">{level}</text>')
    for at in range(int(right / tick(right)) + 1):
        x = at * tick(right)
        parts.append(
            f'<text x="{WIDTH * x / right:.0f}" y="{HEIGHT + 18}">{x:g}</text>'
        )
    for stroke, points in zip(STROKES, lines.values(), strict=False):
        path = (
            f"H{WIDTH * x / right:.0f}V{HEIGHT * (1 - y / top):.0f}" for x, y in points
        )
        parts.append(
            f'<path d="M0 {HEIGHT}{"".join(path)}" fill="none" stroke-width="2.5" {stroke}/>'
        )
    return parts


def steps(title: str, top: int, panels: dict[str, Lines]) -> str:
    """The first panel's lines make the legend."""
    each = LEFT + WIDTH + 20
    size = f'width="{each * len(panels)}" height="{TOP + HEIGHT + BOTTOM}"'
    style = (
        'font-family="sans-serif" font-size="13" fill="#7d8590" text-anchor="middle"'
    )
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>']
    parts.append(
        f'<text x="{LEFT}" y="24" text-anchor="start" font-weight="bold">{title}</text>'
    )
    for at, (stroke, name) in enumerate(
        zip(STROKES, next(iter(panels.values())), strict=False)
    ):
        x = each + LEFT + 120 * at
        parts.append(f'<path d="M{x} 20h24" stroke-width="2.5" {stroke}/>')
        parts.append(f'<text x="{x + 30}" y="24" text-anchor="start">{name}</text>')
    for at, (label, lines) in enumerate(panels.items()):
        place = f'<g transform="translate({LEFT + each * at} {TOP})">'
        parts += [place, *panel(label, top, lines), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
