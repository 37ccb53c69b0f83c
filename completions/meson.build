install_data('dwell.bash', rename: 'dwell', install_dir: get_option('datadir') / 'bash-completion/completions')

# Debian's zsh looks for a package's functions in one folder, and for local ones in another.
zsh_folder = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('_dwell', install_dir: get_option('datadir') / zsh_folder)
