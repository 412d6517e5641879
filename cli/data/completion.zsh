#compdef loadline loadline-probe loadline-load
# zsh completion for Loadline. The programs work out the candidates themselves, from their tables of commands.
_loadline() {
  local -a answer candidates
  local line word
  answer=(${(f)"$(${${(Q)words[1]}/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
  [[ $answer[1] == words ]] || compset -P 1 '--[^=]##='
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    *)
      for line in $answer[2,-1]; do
        word=${line%% *}
        candidates+=("${word//:/\\:}${${line#$word}/# /:}")
      done
      _describe loadline candidates ;;
  esac
}

# This file is either loaded from $fpath, as the function's body, or sourced.
if [[ $funcstack[1] == _loadline ]]; then
  _loadline "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _loadline loadline loadline-probe loadline-load
fi
