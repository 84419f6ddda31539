import { reload } from "./address.js";
import { setKey } from "./api.js";
import { h } from "./dom.js";
import { card, failure, field, form, note } from "./widgets.js";

export function keyView(wasRefused) {
  const input = h("input", {
    type: "password",
    required: true,
    "data-focus": true,
    autocomplete: "off",
    pattern: "[ -~]+",
    title: "A key has only ASCII characters.",
  });
  const signIn = () => {
    setKey(input.value.trim());
    reload();
  };
  const refusal =
    wasRefused && failure(new Error("The service does not accept that key. It may have been revoked."));
  return h(
    "div.key",
    card(
      "This service needs a key",
      note("Whoever runs it can make one with ", h("code", "trex keys create"), "."),
      form(
        "Continue",
        signIn,
        field("API key", input, "It is kept in this tab only, until the tab is closed."),
        refusal,
      ),
    ),
  );
}
