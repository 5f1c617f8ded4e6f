name: analysts
description: A role for analysts, with a view and a mask
main: index.js
runtime:
  name: nodejs
  options:
    typescript: false
