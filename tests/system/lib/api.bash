# shellcheck shell=bash
#
# Calling the API over TCP. Load this after lib/cluster or lib/managed.

# Sets API to the running daemon's origin, and TOKEN to an admin's token.
find_api() {
    export no_proxy='*'
    API=$(pitcrew console --json | jq -r '.url | sub("/#.*"; "")')
    TOKEN=${TOKEN:-$(token admin)}
    export API TOKEN
}

# token ROLE [OPTION...]: a new one, named after its role.
token() {
    pitcrew token create "$1" --role "$@" --json | jq -r .secret
}

# See api.py for its commands.
openapi() {
    "$BATS_TEST_DIRNAME/lib/api.py" "$@"
}

# get PATH, post PATH [BODY]: under $CLUSTER. They must succeed, and fit the description.
get() {
    openapi call GET "/clusters/$CLUSTER$1"
}

post() {
    openapi call POST "/clusters/$CLUSTER$1" "${@:2}"
}

# as SECRET PATH CURL_OPTION...: prints the reply.
as() {
    curl --silent --header "Authorization: Bearer $1" "${@:3}" "$API/api/v1$2"
}

# status_of SECRET PATH CURL_OPTION...
status_of() {
    as "$@" --output /dev/null --write-out '%{http_code}'
}

# The body that hands the daemon a cluster file.
file_body() {
    jq -n --rawfile text "$1" --arg path "$1" '{$text, $path}'
}
