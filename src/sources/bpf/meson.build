sources += files('recursion_misses.c') # Its unit test is built everywhere.
if libbpf.found()
  clang = find_program('clang')
  bpftool = find_program('bpftool', dirs: ['/usr/sbin'])
  # With -target bpf, clang does not look in the folder of Debian's asm/types.h.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  sysroot = meson.get_external_property('sys_root', '/')
  foreach name : ['dwell', 'interpreters', 'requests']
    object = custom_target(input: 'program' / name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
      command: [clang, '-target', 'bpf', '-mcpu=v3', '-D__TARGET_ARCH_' + (architecture == 'arm64' ? 'arm64' : 'x86'),
                '-std=gnu11', '-O2', '-g',
                '-Wall', '-Wextra', '-Werror',
                '-I', meson.project_source_root() / 'src',
                '--sysroot=' + sysroot, '-idirafter', sysroot / 'usr/include' / multiarch,
                '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
    # Linking drops the DWARF, which would otherwise be embedded in dwell.
    linked = custom_target(input: object, output: name + '.linked.o',
      command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
    generated += custom_target(input: linked, output: name + '.skeleton.h', capture: true,
      command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'])
  endforeach
  sources += files(
    'arch/probe_sites_@0@.c'.format(architecture),
    'caller_probes.c',
    'decode_records.c',
    'decode_targets.c',
    'function_probes.c',
    'interpreters.c',
    'kernel_support.c',
    'kernel_types.c',
    'loader.c',
    'probed_file.c',
    'requests.c',
    'source.c',
    'thread_tracker.c',
    'variant.c',
    'wait_stack_budget.c',
  )
else
  sources += files('not_built.c')
endif
