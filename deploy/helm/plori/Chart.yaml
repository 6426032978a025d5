apiVersion: v2
name: plori
description: A pull request reviewer that proves its findings
type: application
version: 1.0.0
appVersion: 1.0.0
