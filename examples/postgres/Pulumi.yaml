name: postgres
description: PostgreSQL tables and their changes into a mirrored database
main: index.js
runtime:
  name: nodejs
  options:
    typescript: false
