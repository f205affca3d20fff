// A loopback proxy that forwards nothing: it answers each request for a new token itself, and any
// other with 404. It writes its port to the file `port`.
const fs = require("fs");

const answer = (request, response) => {
  const isRefresh = request.url.endsWith("/oauth/token");
  response.writeHead(isRefresh ? 200 : 404, { "content-type": "application/json" });
  const tokens = { access_token: "renewed", refresh_token: "renewed-too", expires_in: 86400 };
  response.end(JSON.stringify(isRefresh ? { ...tokens, scope: "user:inference user:profile" } : {}));
};
const [key, cert] = ["key.pem", "cert.pem"].map((file) => fs.readFileSync(file));
const secure = require("https").createServer({ key, cert }, answer);
const proxy = require("http").createServer(answer);
proxy.on("connect", (_, socket) => {
  socket.write("HTTP/1.1 200 OK\r\n\r\n");
  secure.emit("connection", socket);
});
proxy.listen(0, "127.0.0.1", () => {
  fs.writeFileSync("port.new", String(proxy.address().port));
  fs.renameSync("port.new", "port");
});
