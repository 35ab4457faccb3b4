// Takes the place of engine.ts in browsers and edge runtimes, which cannot start a program.

import { EngineError } from "./errors.js";

export class Engine {
  constructor() {
    throw new EngineError("the engine needs Node.js. Here, name a server: new Outboard({ url, key })");
  }
}
