#!/usr/bin/env bash
# Opens the report's page in a browser, where only loopback exists.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

if ! is_isolated; then
  need node nodejs
  need npm npm
  need chromium chromium
  npm install --prefix tests/browser --no-package-lock --no-audit --no-fund --ignore-scripts --silent
  isolate NODE="$(command -v node)" bash "$0"
  exit
fi
enter

cat src/tools/report/page/{words,data,derived,view,columns,summary,tables}.js | "$NODE" --input-type=module --check
TMPDIR=$HOME "$NODE" --test --test-concurrency=1 --test-reporter=spec tests/browser/*.test.js
