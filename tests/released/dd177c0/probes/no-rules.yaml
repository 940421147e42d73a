version: 1
id: main
mode: enforce
scope: {projects: [shop]}
