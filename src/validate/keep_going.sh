# A shell that goes on after a failure. keep_going.rs has bash run it, sets the KEEP_GOING variables, and has make and
# npm use it.
# Usage: SHELL [OPTION...] COMMAND, or SHELL --file SCRIPT [ARGUMENT...]
if [ "$1" = --file ]; then
    shift
    commands=$(cat "$1")
else
    commands=${*: -1}
    set -- sh
fi
on_failure='
    echo "$KEEP_GOING_PREFIX$BASH_COMMAND" >&2
    touch "$KEEP_GOING.failed"
    if [[ $BASH_COMMAND =~ $KEEP_GOING_BUILDERS || ${npm_lifecycle_event-} == build* ]]; then
        echo "Bail out! What follows would test an old build." >&2
        touch "$KEEP_GOING.stopped"
        exit 1
    fi'
[ ! -e "$KEEP_GOING.stopped" ] || exit 1
# The failing command is noted first, as the commands of the trap would replace it.
bash -c "trap 'failed=\$BASH_COMMAND; ${on_failure//BASH_COMMAND/failed}' ERR
$(sed -E "$KEEP_GOING_EDITS" <<< "$commands")" "$@" || touch "$KEEP_GOING.failed"
[ ! -e "$KEEP_GOING.stopped" ]
