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


def draw_unusual(bits: random.Random) -> tuple[str, float, int]:
    """As `draw`, with the filters that it lacks: even, large, wide, and those of imaging."""
    pick = bits.choice
    n, c, o = pick((1, 1, 2, 4, 8, 16, 32)), pick(WIDTHS[:10]), pick(WIDTHS[:10])
    h = bits.randint(12, pick((64, 160, 320)))
    w = pick((h, h, bits.randint(12, 320)))
    kh = kw = bits.randint(*pick(((2, 2), (2, 8), (2, 8), (8, 16), (8, 16), (17, 33), (34, 64))))
    stride, groups = pick((1,) * 7 + (2,)), 1
    match pick(("plain",) * 4 + ("few", "depthwise", "depthwise", "image", "image", "row")):
        case "plain":
            kh = kw = pick((kw,) * 5 + (8, 16, 32))
        case "few":
            c, o = pick((1, 2, 3, 4, 8)), pick((1, 2, 4, 8, 16, 32))
            kh = kw = pick((kw, kw, bits.randint(65, 100)))
        case "depthwise":
            o = groups = c
            kh = pick((kw, kw, kw, 5))
        case "image":
            n, c, stride = pick((1, 1, 2, 4)), pick((1, 1, 1, 3)), 1
            o = groups = c
            h = w = pick((256, 512, 700, 1024, 1500, 2048, 3000, 4096))
            kh = kw = pick((kw, kw, bits.randint(34, 128), bits.randint(65, 250)))
            kh = pick((kh, kh, kh, bits.randint(9, 64)))
        case "row":
            n, c, o, stride = pick((1, 1, 4)), pick((1, 1, 1, 4)), pick((1, 1, 1, 8)), 1
            h, w = pick(((1, 100_000), (1, 2_000_000), (64, 16_000), (512, 2048), (2048, 4096)))
            kh = min(h, pick((1, 1, 1, 2, 3, 8, 20)))
            kw = bits.randint(*pick(((16, 64), (34, 64), (65, 128), (129, 2000))))
    same = kh > h or kw > w or pick((True, True, False))
    top, left = (kh // 2, kw // 2) if same else (0, 0)
    pixels = ((h + 2 * top - kh) // stride + 1) * ((w + 2 * left - kw) // stride + 1)
    return (
        f"n={n},c={c},h={h},w={w},o={o},k={kh}x{kw},stride={stride},padding={top}x{left}"
        f",groups={groups}",
        2.0 * n * o * pixels * c / groups * kh * kw,
        n * max(c * h * w, o * pixels),
    )


def draw_grouped(bits: random.Random) -> tuple[str, float, int]:
    """As `draw`, for depthwise and grouped layers in 16 bits with channels-last tensors."""
    pick = bits.choice
    n = pick((1, 4, 8, 16, 32, 32, 64, 64))
    c = pick((*WIDTHS[1:], 72, 120, 144, 240, 480, 672, 960, 58, 116, 124))
    h = w = pick((7, 14, 14, 28, 28, 32, 56, 56, 112, bits.randint(5, 130)))
    kh = kw = pick((3, 3, 3, 5, 5, 7, 7))
    stride, dilation, groups = pick((1, 1, 1, 2)), 1, c
    match pick(("small",) * 4 + ("large",) * 2 + ("grouped",) * 3 + ("strip", "dilated")):
        case "large":
            kh, kw, stride = *[pick((9, 11, 13, 15, 17, 21, 27, 31))] * 2, 1
        case "grouped":
            width = pick((4, 8, 8, 16, 16, 24, 32, 48, 56, 64))
            groups, kh, kw = max(c // width // 2 * 2, 2), 3, 3
            c = groups * width
        case "strip":
            kh, kw = bits.sample((pick((1, 1, 5)), pick((7, 11, 21, 51))), 2)
            stride = 1
        case "dilated":
            stride, dilation = 1, pick((2, 3))
    pixels = math.ceil(h / stride) * math.ceil(w / stride)
    return (
        f"n={n},c={c},h={h},w={w},o={c},k={kh}x{kw},stride={stride},dilation={dilation}"
        f",padding={kh // 2 * dilation}x{kw // 2 * dilation},groups={groups}"
        ",dtype=bfloat16,layout=nhwc",
        2.0 * n * c * pixels * c / groups * kh * kw,
        n * c * h * w,
    )


def draw_layers(
    count: int,
    seed: int = 0,
    gflop: float = 20,
    large_filters: bool = False,
    mixed: bool = False,
    grouped: bool = False,
) -> list[str]:
    bits = random.Random(seed)
    problems: dict[str, None] = {}
    while len(problems) < count:
        if large_filters:
            problems[draw_large_filter(bits)] = None
            continue
        if grouped:
            problem, operations, elements = draw_grouped(bits)
        else:
            unusual = mixed and bits.random() < 0.6
            problem, operations, elements = draw_unusual(bits) if unusual else draw(bits)
        if mixed:
            problem += bits.choice(
                ("",) * 5 + (",op=input_gradient",) + (",op=weight_gradient",) * 2
            )
        if 1e5 < operations < gflop * 1e9 and elements < gflop * 2e6:
            problems[problem] = None
    return list(problems)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gflop", type=float, default=20, help="the most that a layer may take")
    parser.add_argument("--large-filters", action="store_true", help="of 7 to 63, and heavy")
    parser.add_argument(
        "--mixed", action="store_true", help="with gradients and all sizes of filter, to record"
    )
    parser.add_argument(
        "--grouped", action="store_true", help="depthwise and grouped, in channels-last bfloat16"
    )
    arguments = parser.parse_args()
    print(*draw_layers(**vars(arguments)), sep="\n")


if __name__ == "__main__":
    main()
