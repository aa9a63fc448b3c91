def test_trade_cost_example(eddy):
    done = eddy("run", "--format", "csv", eddy.root / "examples/trade-cost/pipeline.dos")
    costs = [[float(cell) for cell in line.split(",")[2:]] for line in done.stdout.splitlines()[1:]]
    assert costs == [[2, 2], [2.5, 2.5], [0, 0.5]]
