/** Crawlers and headless browsers, by the user agent that a browser's SDK puts in each event. */
import { isbot } from "isbot";
import { isStringKind } from "../json/tape.js";
import type { Message } from "./message.js";
import { KEY } from "./paths.js";

const [USER_AGENT, LIBRARY] = [["userAgent"], ["library", "name"]];
const BROWSER_LIBRARY = /javascript|analytics[.-](js|next)/i;
const AGENT_LENGTH = 500;

function textOf({ json }: Message, token: number): string | undefined {
  return isStringKind(json.kindAt(token)) ? json.stringAt(token) : undefined;
}

/** The library also takes `node`, `okhttp` and `RudderLabs` for bots, so an event of any other SDK is never judged. */
export function isFromBot(event: Message): boolean {
  if (!event.json.isObject(event.token)) return false;
  const channel = textOf(event, event.get(KEY.channel)) ?? "web";
  const library = textOf(event, event.find(KEY.context, LIBRARY));
  const isBrowser = library === undefined ? channel === "web" : channel !== "server" && BROWSER_LIBRARY.test(library);
  return isBrowser && isbot(textOf(event, event.find(KEY.context, USER_AGENT))?.slice(0, AGENT_LENGTH));
}
