// node client.js PROTO ADDRESS TEXT: prints the translation, by a call and by a stream.
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [proto, address, text] = process.argv.slice(2);
const { TranslationService } = grpc.loadPackageDefinition(loadSync(proto)).tsuyaku.v1;
const client = new TranslationService(address, grpc.credentials.createInsecure());
const request = { texts: [text], sourceLanguage: "en", targetLanguage: "de" };

client.translate(request, (error, response) => {
  if (error) throw error;
  console.log(response.translations[0].text);
  const stream = client.translateStream();
  stream.on("data", (message) => console.log(message.response.translations[0].text));
  stream.on("end", () => client.close());
  stream.end({ request });
});
