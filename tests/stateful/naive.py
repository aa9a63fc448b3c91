"""Each statistic recomputed from its definition, in exact arithmetic.

A model takes the rows of one window and gives a number, None, or a Near where terms may cancel.
"""

import math
from collections import namedtuple
from fractions import Fraction
from functools import lru_cache

# `size` is that of the terms: the accuracy rule allows 1e-12 of it.
Near = namedtuple("Near", "value size")


def agrees(got, expected):
    value, size = expected if isinstance(expected, Near) else (expected, 0)
    if value is None or got is None:
        return value is None and got is None
    if isinstance(value, int):
        return got == value
    return abs(got - float(value)) <= 1e-10 * abs(float(value)) + 1e-12 * float(size)


def present(xs):
    return tuple(x for x in xs if x is not None)


def pairs(xs, ys):
    both = [(x, y) for x, y in zip(xs, ys) if x is not None and y is not None]
    return tuple(x for x, _ in both), tuple(y for _, y in both)


def whole_numbers(xs):
    """The values as integers over one denominator, which is much faster to compute with than fractions."""
    ratios = [x.as_integer_ratio() for x in xs]
    unit = math.lcm(*{denominator for _, denominator in ratios})
    return [numerator * (unit // denominator) for numerator, denominator in ratios], unit


@lru_cache(maxsize=4096)
def deviations(xs):
    numbers, unit = whole_numbers(xs)
    total = sum(numbers)
    return [number * len(xs) - total for number in numbers], unit * len(xs)


def total_of(terms, unit):
    terms = list(terms)
    return Near(Fraction(sum(terms), unit), Fraction(sum(map(abs, terms)), unit))


def divided(near, divisor):
    return Near(near.value / divisor, abs(near.size / divisor)) if near and divisor else None


def total(xs):
    xs = present(xs)
    if xs and all(isinstance(x, int) for x in xs):
        return sum(xs)
    return total_of(*whole_numbers(xs)) if xs else None


def mean(xs):
    xs = present(xs)
    return divided(total_of(*whole_numbers(xs)), len(xs)) if xs else None


def weighted_sum(xs, ys):
    (xs, x_unit), (ys, y_unit) = map(whole_numbers, pairs(xs, ys))
    return total_of((x * y for x, y in zip(xs, ys)), x_unit * y_unit) if xs else None


def weighted_mean(xs, ys):
    xs, ys = pairs(xs, ys)
    return divided(weighted_sum(xs, ys), total_of(*whole_numbers(ys)).value)


def product(xs):
    xs = present(xs)
    numbers, unit = whole_numbers(xs)
    return Fraction(math.prod(numbers), unit ** len(xs)) if xs else None


@lru_cache(maxsize=4096)
def products(xs, ys):
    (xs, x_unit), (ys, y_unit) = deviations(xs), deviations(ys)
    return total_of((x * y for x, y in zip(xs, ys)), x_unit * y_unit)


def covariance(xs, ys, lost=1):
    xs, ys = pairs(xs, ys)
    if len(xs) <= lost:
        return None
    size = math.sqrt(products(xs, xs).value * products(ys, ys).value)
    return divided(Near(products(xs, ys).value, size), len(xs) - lost)


def variance(xs, lost=1):
    near = covariance(xs, xs, lost)
    return near and near.value


def deviation(xs, lost=1):
    square = variance(xs, lost)
    return None if square is None else math.sqrt(square)


def correlation(xs, ys):
    near = covariance(xs, ys)
    return near and divided(near, near.size)


def slope(ys, xs):
    xs, ys = pairs(xs, ys)
    return divided(covariance(xs, ys), variance(xs))


def intercept(ys, xs):
    xs, ys = pairs(xs, ys)
    rise = slope(ys, xs)
    if rise is None:
        return None
    x, y = mean(xs), mean(ys)
    return Near(y.value - rise.value * x.value, 10 * (y.size + rise.size * x.size))


def standard_moment(xs, power):
    gaps, _ = deviations(xs)
    squares = sum(gap * gap for gap in gaps)
    if not squares:
        return None
    moment = sum(gap ** power for gap in gaps)
    return (1 if moment > 0 else -1) * math.sqrt(Fraction(moment ** 2 * len(xs) ** (power - 2), squares ** power))


def skew(xs, biased=True):
    xs = present(xs)
    n = len(xs)
    g = standard_moment(xs, 3) if n >= (2 if biased else 3) else None
    return None if g is None else Near(g if biased else g * math.sqrt(n * (n - 1)) / (n - 2), 1)


def kurtosis(xs, biased=True):
    xs = present(xs)
    n = len(xs)
    k = standard_moment(xs, 4) if n >= (3 if biased else 4) else None
    if k is None or biased:
        return k
    return Near(3 + (n - 1) * ((n + 1) * k - 3 * (n - 1)) / ((n - 2) * (n - 3)), 10)


def percentile(xs, percent=50, method="linear"):
    xs = sorted(present(xs))
    if not xs:
        return None
    below, part = divmod(Fraction((len(xs) - 1) * percent, 100), 1)
    low, high = Fraction(xs[below]), Fraction(xs[below + (part > 0)])
    share = {"linear": part, "lower": 0, "higher": 1, "midpoint": Fraction(1, 2), "nearest": part >= 0.5}[method]
    return Near(low + (high - low) * share, max(abs(low), abs(high)) if method == "linear" else 0)


def mean_deviation(xs):
    xs = present(xs)
    gaps, unit = deviations(xs)
    return Fraction(sum(map(abs, gaps)), unit * len(xs)) if xs else None


def median_deviation(xs):
    numbers, unit = whole_numbers(present(xs))
    if not numbers:
        return None
    middle = int(2 * percentile(numbers).value)
    return percentile([abs(2 * number - middle) for number in numbers]).value / (2 * unit)


def lowest_if_null(x):
    return -math.inf if x is None else x


def rank(xs, ascending=True, ignore_null=True, ties="min", percent=False):
    if ignore_null and xs[-1] is None:
        return None
    keys = [lowest_if_null(x) * (1 if ascending else -1) for x in (present(xs) if ignore_null else xs)]
    least, most = sum(key < keys[-1] for key in keys), sum(key <= keys[-1] for key in keys) - 1
    place = {"min": least, "max": most, "average": (least + most) / 2}[ties]
    return (place + 1) / len(keys) if percent else place


def extreme(xs, pick):
    return pick(present(xs), default=None)


def position(xs, pick, last=False):
    places = [i for i, x in enumerate(xs) if x is not None and x == extreme(xs, pick)]
    return places[-1 if last else 0] if places else None


def streaks(xs):
    run = 0
    for x in xs:
        run = run + Fraction(x) if x is not None and x > 0 else 0
        yield run


def top_rows(scores, count, ascending, ties):
    """The positions of the rows that a TopN function keeps."""
    rows = [i for i, score in enumerate(scores) if score is not None]
    rows.sort(key=lambda i: (scores[i] if ascending else -scores[i], -i if ties == "latest" else i))
    if ties == "all" and len(rows) > count:
        return [i for place, i in enumerate(rows) if place < count or scores[i] == scores[rows[count - 1]]]
    return rows[:count]


def gema(xs, window, alpha):
    seen, value = [], None
    for x in xs:
        if x is not None:
            seen.append(x)
            if len(seen) >= window:
                value = math.fsum(seen) / window if len(seen) == window else alpha * x + (1 - alpha) * value
        yield value


def ema(xs, window):
    return list(gema(xs, window, 2 / (window + 1)))


def early_ema(xs, window):
    count, value = 0, None
    for x in xs:
        if x is not None:
            count += 1
            value = x if count == 1 else value + 2 / min(count, window + 1) * (x - value)
        yield value


def kama(xs, window):
    seen, value = [], None
    for x in xs:
        if x is not None:
            seen.append(x)
            if len(seen) > window:
                recent = seen[-window - 1:]
                path = math.fsum(abs(b - a) for a, b in zip(recent, recent[1:]))
                speed = (abs(x - recent[0]) / path if path else 1) * (2 / 3 - 2 / 31) + 2 / 31
                value = seen[-2] if value is None else value
                value += speed * speed * (x - value)
        yield value


def from_first_value(xs, window, model):
    start = next(i for i, x in enumerate(xs) if x is not None)
    return [model(xs[i + 1 - window:i + 1]) if i + 1 - start >= window else None for i in range(len(xs))]


def ewm(xs, ys, alpha, adjust=True, ignore_null=False, least=1):
    """For each row: the weighted mean of xs, the moments xx, xy and yy, and the factor that removes their bias."""
    rows, weights, result = [], [], None
    for x, y in zip(xs, ys):
        has_both = x is not None and y is not None
        if has_both or not ignore_null:
            weights = [weight * (1 - alpha) for weight in weights]
        if has_both:
            rows.append((Fraction(x), Fraction(y)))
            weights.append(1 if adjust or not weights else alpha)
            shares = [Fraction(weight) / sum(weights) for weight in weights]
            weights = weights if adjust else shares
            means = [sum(share * row[k] for share, row in zip(shares, rows)) for k in (0, 1)]
            xx, xy, yy = (sum(share * (row[a] - means[a]) * (row[b] - means[b]) for share, row in zip(shares, rows))
                          for a, b in ((0, 0), (0, 1), (1, 1)))
            unlike = 1 - sum(share * share for share in shares)
            result = {"mean": means[0], "xx": xx, "xy": xy, "yy": yy, "unbias": 1 / unlike if unlike else None}
        yield result if len(rows) >= least else None
