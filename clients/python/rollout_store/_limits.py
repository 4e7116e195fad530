"""The server's limits, and its other constants."""

# Written by `npm run generate`. Edit lib/shapes or lib/record instead.

MIB = 1048576
WIRE_BYTES = 4194304
DECODED_BYTES = 134217728
RECORDS = 100000
PAYLOADS = 1000
URL_AND_HEADER_BYTES = 10240
ERASE_ROLLOUTS = 1000
REWIND_ROLLOUTS = 100000
WRITES_AT_ONCE = 1000
GROUP_WAIT_SECS = 20
LAST_IN_SEQUENCE = 2147483647
WITHOUT_TOKEN_IDS = "reply_without_token_ids"
