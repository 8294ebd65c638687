# Turns common/api/libraries.txt into a header: the ids, and an initializer of struct api_library for each.
# The compiler then refuses an unknown column, or a value of the wrong kind, at its line of the table.

function c_value(word,    ends, last) {
    if (word !~ /^[0-9]+(-[0-9]+)?$/)
        return word ~ /^"/ ? word : "\"" word "\""
    last = split(word, ends, "-")
    return "{" ends[1] ", " ends[last] "}"
}

function c_list(list,    items, count, i, result) {
    gsub(/[][ ]/, "", list)
    count = split(list, items, ",")
    for (i = 1; i <= count; i++)
        result = result c_value(items[i]) ", "
    return "{" result "}"
}

function c_column(column,    key, value) {
    if (!index(column, "="))
        return "." column " = true"
    key = substr(column, 1, index(column, "=") - 1)
    value = substr(column, index(column, "=") + 1)
    return "." key " = " (value ~ /^\[/ ? c_list(value) : c_value(value))
}

/^ *(#|$)/ { next }
/^ / { rests[count] = rests[count] $0; next }
{ ids[++count] = $1; lines[count] = NR; rests[count] = substr($0, length($1) + 1) }

END {
    print "#ifndef API_LIBRARY_ENTRIES"
    printf "enum api_family {"
    for (i = 1; i <= count; i++)
        printf " API_%s,", toupper(ids[i])
    print " API_FAMILIES };\n#else"
    for (i = 1; i <= count; i++) {
        printf "#line %d \"%s\"\n{.id = \"%s\"", lines[i], FILENAME, ids[i]
        for (rest = rests[i]; match(rest, /[^ =]+(=("[^"]*"|\[[^]]*\]|[^ ]*))?/); rest = substr(rest, end)) {
            end = RSTART + RLENGTH
            printf ", %s", c_column(substr(rest, RSTART, RLENGTH))
        }
        print "},"
    }
    print "#endif"
}
