foreach part : ['transport', 'log', 'engines']
  subdir(part)
endforeach
