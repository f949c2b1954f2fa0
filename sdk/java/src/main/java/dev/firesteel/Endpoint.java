package dev.firesteel;

import java.net.URI;
import java.net.URISyntaxException;

/** Where the service listens. */
record Endpoint(String host, int port, boolean tls) {
  static Endpoint parse(String server, boolean wantsTls) {
    String text = server.strip();
    URI url;
    try {
      url = new URI(text.contains("://") ? text : (wantsTls ? "https://" : "http://") + text);
    } catch (URISyntaxException e) {
      throw malformed();
    }
    boolean tls = "https".equalsIgnoreCase(url.getScheme());
    if ((!tls && !"http".equalsIgnoreCase(url.getScheme()))
        || url.getHost() == null
        || url.getUserInfo() != null
        || url.getPath().length() > 1
        || url.getQuery() != null) {
      throw malformed();
    }
    if (wantsTls && !tls) {
      throw new IllegalArgumentException(
          "server: begins with http://, but a certificate is set; use https://");
    }
    int port = url.getPort() >= 0 ? url.getPort() : tls ? 443 : 80;
    if (port < 1 || port > 65535) {
      throw new IllegalArgumentException("server: the port must be from 1 to 65535");
    }
    return new Endpoint(url.getHost(), port, tls);
  }

  /** Does not quote the URL, because it may hold a password. */
  private static IllegalArgumentException malformed() {
    return new IllegalArgumentException(
        "server: must be https://HOST[:PORT] or, without TLS, http://HOST[:PORT]");
  }
}
