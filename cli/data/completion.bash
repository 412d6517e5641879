# bash completion for Loadline. The programs work out the candidates themselves, from their tables of commands.
_loadline() {
  # bash also breaks words at = : and @, so those that touch are joined again.
  local left=${COMP_LINE:0:COMP_POINT} words=() at piece text
  for ((at = 0; at <= COMP_CWORD; at++)); do
    text=${left#"${left%%[![:space:]]*}"}
    piece=${COMP_WORDS[at]-}
    if ((at == COMP_CWORD)); then piece=$text; fi
    if ((at > 0)) && [[ $text == "$left" ]]; then words[-1]+=$piece; else words+=("$piece"); fi
    left=${text#"$piece"}
  done

  local kind word settled=${words[-1]%"$2"}
  COMPREPLY=()
  {
    read -r kind
    while read -r word _; do COMPREPLY+=("${word#"$settled"}"); done
  } <<<"$("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)"
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
  esac
}
complete -F _loadline loadline loadline-probe loadline-load
