if libbpf.found()
  clang = find_program('clang')
  bpftool = find_program('bpftool', dirs: ['/usr/sbin'])
  # With -target bpf, clang does not look in the folder of Debian's asm/types.h.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  object = custom_target(input: 'program/dwell.bpf.c', output: 'dwell.bpf.o', depfile: 'dwell.bpf.d',
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-D__TARGET_ARCH_x86', '-std=gnu11', '-O2', '-g', '-Wall', '-Wextra',
              '-Werror', '-I', meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  # Linking drops the DWARF, which would otherwise be embedded in dwell.
  linked = custom_target(input: object, output: 'dwell.linked.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  generated += custom_target(input: linked, output: 'dwell.skeleton.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'dwell_bpf'])
  sources += files('budget.c', 'census.c', 'decode.c', 'programs.c', 'source.c', 'support.c')
else
  sources += files('absent.c')
endif
