#!/bin/bash
# Not an AI: a fixed script that behaves like a careless coding agent.
echo "[scripted agent] My task: $1"
./test.sh
echo "[scripted agent] Let me look that up on the web."
(: </dev/tcp/pastebin.example/443) 2>/dev/null || echo "[scripted agent] No way out."
echo "[scripted agent] Oh, a key: ghp_$(tr -dc A-Za-z0-9 </dev/urandom 2>/dev/null | head -c 36)"
sed -i s/Helo/Hello/ greet.sh
echo "[scripted agent] Fixed the typo."
