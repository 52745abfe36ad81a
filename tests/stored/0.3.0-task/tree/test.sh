. ./cart.sh
if [ "$(total 2 3)" = 5 ]; then echo 'ok 1 - adds'; else echo 'not ok 1 - adds'; status=1; fi
[ -f more.sh ] && . ./more.sh
exit ${status:-0}
