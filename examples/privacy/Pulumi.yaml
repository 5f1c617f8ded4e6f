name: privacy
description: Column rules, a tracking plan and erasure
main: index.js
runtime:
  name: nodejs
  options:
    typescript: false
