cmocka = dependency('cmocka', required: false, disabler: true)

# Each file NAME_test.c is one program, listed with the folder that it tests.
unit_tests = {
  'document': base,
  'map': base,
  'openb': plan,
  'quantity': base,
}

foreach name, tested : unit_tests
  test(name, executable(name + '_test', name + '_test.c', dependencies: [tested, cmocka], build_by_default: false),
    timeout: 120)
endforeach
