foreach part : ['transport', 'log', 'engines', 'language', 'window', 'cross']
  subdir(part)
endforeach
