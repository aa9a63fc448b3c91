"""A rule engine keeps its changed rules when its worker is killed or its agent restarts."""

from agent_rig import agents_fixture  # noqa: F401

RULES = """
enableTableShareAndPersistence(streamTable(1:0, `id`qty, [INT, INT]), "orders")
enableTableShareAndPersistence(streamTable(1:0, `qty`verdict, [INT, BOOL[]]), "verdicts")
risk = createRuleEngine("risk", dict([1, NULL], [[<qty > 0>], [<false>]]), orders, `qty, verdicts, "all", `id)
updateRule("risk", 1, <qty < 100>, true)
subscribeTable(tableName="orders", actionName="risk", offset=0, handler=append!{risk}, msgAsTable=true)
"""


def test_changes_by_the_script_and_by_exec_are_each_made_once(eddy, agents):
    agents.run(RULES)
    agents.publish("orders", "id,qty", [(1, 50)])
    agents.read("verdicts", 1)
    eddy("exec", "-c", 'most = 10; updateRule("risk", 1, <qty < most>, true)')
    agents.publish("orders", "id,qty", [(1, 51)])
    agents.kill("worker")
    agents.publish("orders", "id,qty", [(1, 52)])
    agents.read("verdicts", 3)
    agents.drain()
    agents.start("pipeline.dos")
    agents.publish("orders", "id,qty", [(1, 53)])
    assert agents.read("verdicts", 4) == [["50", "[true,true]"]] + [[qty, "[true,true,false]"]
                                                                    for qty in ("51", "52", "53")]
