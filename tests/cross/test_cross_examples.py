def numbers(eddy, example, first):
    done = eddy("run", "--format", "csv", eddy.root / "examples" / example / "pipeline.dos")
    return [[float(cell) for cell in line.split(",")[first:]] for line in done.stdout.splitlines()[1:]]


def test_etf_value_example(eddy):
    assert numbers(eddy, "etf-value", 1) == [[897.5, 3], [898, 3]]


def test_price_ranking_example(eddy):
    assert numbers(eddy, "price-ranking", 2) == [[2.5, 0, 2.5, 1], [1, 1, 1, 2], [0, 2, 4, 0]]
