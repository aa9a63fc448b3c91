"""The anomaly engine against a naive model, over random rows, windows and batchings."""

import random

import pytest

CONDITIONS = "<[qty < prev(qty), sum(qty) > 9, qty > avg(qty), count(qty) == 0, cumcount(qty) % 3 == max(qty) % 3]>"
GRID = {2: 2, 3: 3, 4: 5, 7: 10}


def below(a, b):
    """NULL is the lowest value."""
    return b is not None and (a is None or a < b)


def present(rows):
    return [qty for _, qty in rows if qty is not None]


def window_verdicts(values):
    return {1: bool(values) and sum(values) > 9, 3: not values}


def row_verdicts(rows, closed):
    qty = rows[-1][1]
    verdicts = {0: below(qty, rows[-2][1] if len(rows) > 1 else None)}
    if closed is not None:
        verdicts[2] = below(sum(closed) / len(closed) if closed else None, qty)
        verdicts[4] = bool(closed) and len(present(rows)) % 3 == max(closed) % 3
    return verdicts


def model(rows, size, step):
    """The alerts, by key, and the number of late rows."""
    origin = rows[0][0] // GRID[step] * GRID[step]
    seen, closed, alerts, late = {}, {}, [], 0
    for time, key, qty in rows:
        own = seen.setdefault(key, [])
        if own and time < own[-1][0]:
            late += 1
            continue
        for end in range(own[-1][0] + 1 if own else time + 1, time + 1):
            held = [row for row in own if end - size <= row[0] < end]
            if (end - origin) % step == 0 and held:
                closed[key] = present(held)
                alerts += [(end, key, index) for index, true in window_verdicts(closed[key]).items() if true]
        own.append((time, qty))
        alerts += [(time, key, index) for index, true in row_verdicts(own, closed.get(key)).items() if true]
    return sorted(alerts, key=lambda alert: alert[1]), late


def random_rows(chance):
    clock = chance.randrange(100, 200)
    for _ in range(300):
        clock += chance.choice([0, 0, 1, 1, 2, 25])
        yield clock - chance.choice([0] * 7 + [3]), chance.randrange(3), chance.choice([None, None, *range(8)])


def inserts(rows, chance):
    while rows:
        count = chance.choice([1, 2, 7, 280])
        batch, rows = rows[:count], rows[count:]
        times, keys, quantities = (str(list(column)).replace("None", "00i") for column in zip(*batch))
        yield f"insert into engine values(second({times}), {keys}, {quantities})\n"


@pytest.mark.parametrize("step, steps", [(2, 1), (3, 2), (4, 1), (7, 3)])
def test_alerts_equal_the_model_under_any_batching(eddy, tmp_path, step, steps):
    chance = random.Random(step)
    rows = list(random_rows(chance))
    script = tmp_path / "anomaly.dos"
    script.write_text(f"""
ticks = table(1:0, `time`id`qty, [SECOND, INT, INT])
alerts = table(1:0, `time`id`index`text, [SECOND, INT, INT, STRING])
engine = createAnomalyDetectionEngine("watch", {CONDITIONS}, ticks, alerts, `time, `id, {step * steps}, {step})
{"".join(inserts(rows, chance))}
select int(time) as at, id, index, size(watch_rejects) as late from alerts order by id
""")
    alerts, late = model(rows, step * steps, step)
    assert {index for _, _, index in alerts} >= {0, 1, 2, 4}
    printed = eddy("run", "--format", "csv", str(script)).stdout.splitlines()[1:]
    assert printed == [f"{time},{key},{index},{late}" for time, key, index in alerts]
