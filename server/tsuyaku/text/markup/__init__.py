"""HTML, XML and ICU messages: which parts are text, and which are syntax."""
