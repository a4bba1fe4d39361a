#!/usr/bin/env bash
# Prints about ten orders a second as JSON Lines, some of them bad. An argument limits their number.
currencies=(EUR GBP USD)
for ((id = 1; id <= ${1:-id}; id++)); do
  printf -v amount '%d.%02d' $((RANDOM % 500)) $((RANDOM % 100))
  currency=${currencies[RANDOM % 3]} channel=web
  case $((RANDOM % 50)) in
    0) amount=-$amount ;;
    1) amount=null ;;
    2) currency=euro ;;
    3) channel='test' ;;
  esac
  printf '{"order_id":%d,"amount":%s,"currency":"%s","channel":"%s","placed_at":"%s"}\n' \
    "$id" "$amount" "$currency" "$channel" "$(date -u +%Y-%m-%dT%H:%M:%SZ)" || exit
  sleep 0.1
done
