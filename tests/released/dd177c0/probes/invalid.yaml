version: 1
id: main
scope: {projects: [shop]}
labels: [{name: cost, kyes: [team]}]
