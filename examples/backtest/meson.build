executable('strategy', 'strategy.c', dependencies: [sdk_shared_dep, libm])
