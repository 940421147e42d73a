version: 1
id: main
mode: enforce
scope: {organization: 123456789012}
labels: [{name: a, keys: [équipe, '部?', leer]}]
