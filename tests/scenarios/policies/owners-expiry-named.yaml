version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: expiry, keys: [ttl]}]
