#!/bin/sh
if [ "$(./greet.sh world)" = "Hello, world!" ]; then
  echo "1 test passed"
else
  echo "1 test failed"
  exit 1
fi
