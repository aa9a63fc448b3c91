executable('joins', 'joins.c', 'by_hand.c', dependencies: workbench_dep)
