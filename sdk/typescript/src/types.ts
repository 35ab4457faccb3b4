// Names for the server's JSON. The types themselves are generated from its OpenAPI description.

import type { components } from "./openapi.js";

export type Schemas = components["schemas"];

/** In its sources, `start` and `end` index a JavaScript string. */
export type Event = Schemas["Event"];
export type Message = Schemas["Message"];
export type Part = Schemas["Part"];
export type Source = Schemas["Source"];
export type Usage = Schemas["Usage"];
/** Its amounts are exact decimals, as strings. */
export type Cost = Schemas["Cost"];
export type PendingCall = Schemas["CallPending"];
export type SessionInfo = Schemas["Session"];

/** A message of your own history. `content` stands for one text part. */
export type HistoryMessage = Message | { role: "user" | "assistant"; content: string };
