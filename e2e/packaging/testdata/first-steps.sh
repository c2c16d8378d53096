# A new user's first steps, against the gateway at $1. Each command prints one line.
set -eu
call() { curl --silent --show-error --fail --noproxy '*' "$@" | tr -d '\n'; echo; }

call "$1/half" -d '{"txId":"first","topic":"orders","key":"order-8812","body":{"sku":"A1","qty":2}}'
call "$1/topics/orders/groups/inventory/pull" -d '{"wait":"0s"}'
call "$1/tx/first" -X PUT -d commit
call "$1/topics/orders/groups/inventory/pull" -X POST
