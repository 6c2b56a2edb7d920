apiVersion: v2
name: web
description: A Deployment and its Service.
version: 0.1.0
