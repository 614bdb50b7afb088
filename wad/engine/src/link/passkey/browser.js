// Asks the browser for the passkey, and prints the result. It is shown on one line, without these
// comments. Password managers return credentials without toJSON, so it encodes them by itself.
(async (options) => {
  const decode = (text) =>
    Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const encode = (bytes) =>
    bytes && btoa(String.fromCharCode(...new Uint8Array(bytes)))
      .replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  options.challenge = decode(options.challenge);
  for (const allowed of options.allowCredentials ?? []) allowed.id = decode(allowed.id);
  // A browser refuses while the console has the focus.
  console.log("Now click anywhere on the page.");
  await new Promise((go) => addEventListener("click", go, { once: true, capture: true }));
  const { rawId, response } = await navigator.credentials.get({ publicKey: options });
  const result = { rawId: encode(rawId), response: {} };
  for (const part of ["clientDataJSON", "authenticatorData", "signature", "userHandle"])
    result.response[part] = encode(response[part]);
  console.log(JSON.stringify(result));
})(OPTIONS);
