pages = run_command('find', meson.current_source_dir(), '-name', '*.1', '-printf', '%f\n', check: true)
install_man(pages.stdout().split())
