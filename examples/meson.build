foreach example : ['feed', 'strategy']
  executable(example, example + '.c', dependencies: sdk_shared_dep)
endforeach
subdir('backtest')
