"""Prints random layers with the proportions of real ones, for `compare.py --file` to find cliffs.

python benchmarks/draw_layers.py 300 > layers.tsv
"""

import argparse
import math
import random

WIDTHS = (16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024)
SIDES = (4, 7, 8, 10, 14, 17, 20, 28, 35, 38, 56, 64, 75, 112, 128, 224, 256)


def draw(bits: random.Random) -> tuple[str, float, int]:
    """A problem, its operations, and the elements of its largest tensor."""
    pick = bits.choice
    n, c, o = pick((1, 1, 2, 4, 8, 16, 32, 64)), pick(WIDTHS), pick(WIDTHS)
    h = w = pick(SIDES)
    kh = kw = pick((1, 1, 3, 3, 3, 5, 7))
    stride, dilation, groups = pick((1, 1, 1, 2)), 1, 1
    match pick(
        ("plain",) * 5
        + ("depthwise",) * 2
        + ("grouped", "stem", "head", "dense", "line", "thin", "dilated")
    ):
        case "depthwise":
            o = groups = c
            kh = kw = pick((3, 3, 5, 7, 9, 13))
        case "grouped":
            o, groups = c, pick([each for each in (2, 4, 8, 32) if c % each == 0])
        case "stem":
            c, kh, stride = (
                pick((1, 3, 3, 4)),
                *pick(((3, 1), (3, 2), (7, 2), (4, 4), (11, 4), (16, 16))),
            )
            o, kw, h, w = min(o, 96), kh, *[pick((32, 96, 224, 300))] * 2
        case "head":
            o, stride = pick((1, 2, 3, 4, 10, 21)), 1
        case "dense":
            n, h, w, kh, kw, stride = pick((1, 8, 64, 256)), 1, 1, 1, 1, 1
        case "line":
            h, w, kh, kw = 1, pick((100, 1000, 16000)), 1, pick((3, 7, 15))
        case "thin":
            kh, kw, stride = *pick(((1, 7), (7, 1), (1, 3), (3, 1))), 1
        case "dilated":
            kh, kw, stride, dilation = 3, 3, 1, pick((2, 4, 6))
    top, left = (0 if k == stride else dilation * (k // 2) for k in (kh, kw))
    pixels = math.ceil(h / stride) * math.ceil(w / stride)
    problem = f"n={n},c={c},h={h},w={w},o={o},k={kh}x{kw},stride={stride},padding={top}x{left}"
    operations = 2.0 * n * o * pixels * c / groups * kh * kw
    return (
        f"{problem},dilation={dilation},groups={groups}",
        operations,
        n * max(c * h * w, o * pixels),
    )


def draw_large_filter(bits: random.Random) -> str:
    """10 to 150 GFLOP, and a million outputs or more, which fill an H100."""
    while True:
        n, c, o = bits.choice((1, 2, 4, 8)), bits.choice(WIDTHS[:8]), bits.choice(WIDTHS[:10])
        h, w = bits.randint(48, 320), bits.randint(48, 320)
        k = bits.choice((7, 9, 11, 13, 15, 17, 21, 25, 31, 45, 63))
        outputs = n * o * h * w
        if outputs >= 1e6 and 10e9 <= 2 * outputs * c * k * k <= 150e9:
            return f"n={n},c={c},h={h},w={w},o={o},k={k},padding={k // 2}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gflop", type=float, default=20, help="the most that a layer may take")
    parser.add_argument("--large-filters", action="store_true", help="of 7 to 63, and heavy")
    arguments = parser.parse_args()
    bits = random.Random(arguments.seed)
    problems: dict[str, None] = {}
    while len(problems) < arguments.count:
        if arguments.large_filters:
            problems[draw_large_filter(bits)] = None
            continue
        problem, operations, elements = draw(bits)
        if 1e5 < operations < arguments.gflop * 1e9 and elements < arguments.gflop * 2e6:
            problems[problem] = None
    print(*problems, sep="\n")


if __name__ == "__main__":
    main()
