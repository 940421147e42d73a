#!/usr/bin/env bash
# With no --api-endpoint: a token from a made-up metadata server, and TLS to Google's host names, which a private
# hosts file sends to the simulator on loopback.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/isolation.sh

if ! is_isolated; then
  need socat socat
  need openssl openssl
  need nghttpx nghttp2-proxy
  need tinyproxy tinyproxy-bin
  isolate unshare --mount bash .ci/steps/25-production-path.sh
  exit
fi
enter
hosts=({cloudkms,cloudresourcemanager,compute,container,dns}.googleapis.com)
echo "127.0.0.1 ${hosts[*]}" >"$HOME/hosts"
mount --bind "$HOME/hosts" /etc/hosts

openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -keyout "$HOME/key.pem" -out "$HOME/certificate.pem" \
  -addext 'subjectAltName=DNS:*.googleapis.com' -addext 'basicConstraints=CA:FALSE' 2>/dev/null
token='{"access_token":"made-up","expires_in":3600,"token_type":"Bearer"}'
printf 'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s' ${#token} "$token" >"$HOME/token"

{ cat tests/clients/world.yaml && echo 'buckets: [state]'; } >"$HOME/world.yaml"
start_simulator --world "$HOME/world.yaml"
start metadata http://127.0.0.1:8090 socat TCP-LISTEN:8090,bind=127.0.0.1,fork,reuseaddr "SYSTEM:head -n1 >/dev/null; cat $HOME/token"
CURL_CA_BUNDLE=$HOME/certificate.pem start tls "https://${hosts[0]}/_sim/" socat -r "$HOME/requests" \
  "OPENSSL-LISTEN:443,bind=127.0.0.1,fork,reuseaddr,verify=0,cert=$HOME/certificate.pem,key=$HOME/key.pem" "TCP:$SIM_ADDRESS"
curl -fsS -o /dev/null "$SIM/_sim/step" -d '{"create_vm": {"name": "web", "labels": {"team": "a"}}}'
{ cat tests/clients/steward.yaml && echo "safe_to_write: maker == 'unknown'"; } >"$HOME/steward.yaml"
export GCE_METADATA_HOST=127.0.0.1:8090 STEWARD_CONFIG=$HOME/steward.yaml STEWARD_STATE=$HOME/state

untrusted=$(steward plan --output json projects/shop/zones/us-central1-a/instances/web || true)
expect "a certificate that nobody vouches for is refused" true "$(jq '.failures[0].message | test("certificate")' <<<"$untrusted")"

export SSL_CERT_FILE=$HOME/certificate.pem
expect "every policy's change is applied" 'attach-schedule change-records create-schedule grant set-labels set-rotation' \
  "$(steward apply --output json | jq -r '[.changes[] | select(.status == "applied") | .action] | sort | join(" ")')"
expect "each API is called at its own host" "${hosts[*]}" "$(grep -aoP '^host: \K[a-z.]+' "$HOME/requests" | sort -u | xargs)"
expect "the metadata server's token is sent" 'Bearer made-up' "$(grep -aoP '^authorization: \K[^\r]+' "$HOME/requests" | sort -u)"
expect "no call goes without it" 0 "$(curl -fsS "$SIM/_sim/counts" | jq .total)"

# Google speaks HTTP/2, and a company's network may allow it only through a proxy.
CURL_CA_BUNDLE=$HOME/certificate.pem start http2 "https://${hosts[0]}:8443/_sim/" nghttpx --conf=/dev/null --single-process \
  --frontend=127.0.0.1,8443 --backend="${SIM_ADDRESS/:/,}" --no-ocsp --accesslog-file="$HOME/http2" \
  "$HOME/key.pem" "$HOME/certificate.pem"
printf '%s\n' 'Listen 127.0.0.1' 'Port 8091' 'BasicAuth steward made-up' 'LogLevel Connect' >"$HOME/proxy.conf"
start proxy "$SIM/_sim/" tinyproxy -d -c "$HOME/proxy.conf"
curl -fsS --retry 10 --retry-connrefused -o /dev/null --proxy steward:made-up@127.0.0.1:8091 "$SIM/_sim/step" \
  -d '{"create_vm": {"name": "far", "labels": {"team": "a"}}}'
apply_through() {
  HTTPS_PROXY=http://steward:$1@127.0.0.1:8091 steward apply --api-endpoint "https://${hosts[0]}:8443" --state gs://state \
    --output json projects/shop/zones/us-central1-a/instances/far || true
}
expect "a proxy's refusal is not bypassed" 0 "$(apply_through wrong | jq '.changes | length')"
expect "changes are applied through a proxy" true \
  "$(apply_through made-up | jq '.changes | length > 0 and all(.status == "applied")')"
expect "the APIs and the bucket are called over HTTP/2" 'POST HTTP/2 PUT HTTP/2' \
  "$(grep -oP '"\K(POST|PUT) [^"]+' "$HOME/http2" | cut -d' ' -f1,3 | sort -u | xargs)"

# The simulator does not serve the Telemetry API, so this shows only what is sent there.
echo "127.0.0.1 ${hosts[*]} telemetry.googleapis.com" >"$HOME/hosts"
OTEL_EXPORTER_OTLP_ENDPOINT=https://telemetry.googleapis.com STEWARD_EXPORT_IN_REQUESTS=true \
  start agent "http://$AGENT_ADDRESS/health" steward serve --listen "$AGENT_ADDRESS"
sweep >/dev/null
for signal in traces metrics; do
  expect "$signal go to the Telemetry API with the token, before the answer" 2 \
    "$(grep -a -m1 -A8 "POST /v1/$signal " "$HOME/requests" | grep -acE '^(host: telemetry.googleapis.com|authorization: Bearer made-up)')"
done
