#!/bin/sh
# manual.sh PROGRAM VERSION: prints the man page, made from the program's own help.
set -eu
verbatim() {
    echo .nf
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\&&/"
    echo .fi
}
printf '.TH EDDY 1 "" "Eddy %s"\n.SH NAME\n' "$2"
printf '%s\n' 'eddy \- stream tables in shared memory, and the engines that compute on them' '.SH SYNOPSIS'
"$1" --help | verbatim
echo .SH COMMANDS
for command in $("$1" --help | sed -nE 's/^  ([a-z]+) .*/\1/p'); do
    echo ".SS $command"
    "$1" "$command" --help | verbatim
done
printf '%s\n' '.SH EXIT STATUS' '0 on success, 1 for a failure, and 2 for a wrong call.'
