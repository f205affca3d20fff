// Jest takes a reporter as the path of a module.
module.exports = require('./jest.cjs').Reporter;
