#!/bin/bash
# Builds and checks an image where there is no Docker engine and no image registry.
#
#   sudo deploy/build-without-docker.sh [cpu|cuda] [BUILDAH BUILD OPTION...]
#
# Needs buildah, curl, debootstrap, iproute2, the Debian and Python package indexes, and on PATH a
# python3 with tsuyaku installed, for the client. docs/deployment.md says what this proves.
set -euo pipefail
cd "$(dirname "$0")/.."

target=${1:-cpu}
base=localhost/tsuyaku-base
image=localhost/tsuyaku:$target
most_added_bytes=400000000
export BUILDAH_ISOLATION=chroot

make_base() {
    local container root
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root"
    rm "$root"/var/cache/apt/archives/*.deb
    # The base trusts what this host trusts, which a package mirror may need.
    local trusted=/etc/ssl/certs/ca-certificates.crt
    cp $trusted "$root$trusted"
    buildah config --env SSL_CERT_FILE=$trusted --env PIP_CERT=$trusted \
        --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --rm "$container" $base
}

bytes_in() {
    du --summarize --bytes "$1" | cut -f1
}

buildah inspect --type image $base >/dev/null 2>&1 || make_base
# Docker's format, since OCI's has no health check.
buildah build --pull-never --format docker --file deploy/Dockerfile --target "$target" \
    --build-arg BASE=$base --tag "$image" "${@:2}" .

container=$(buildah from --pull-never "$image")
base_container=$(buildah from --pull-never $base)
trap 'buildah rm "$container" "$base_container" >/dev/null' EXIT

root=$(buildah mount "$container")
added=$(($(bytes_in "$root") - $(bytes_in "$root/models") - $(bytes_in "$(buildah mount "$base_container")")))
echo "$image adds $((added / 1000000)) MB to its base, besides any baked-in model"
packages=$(ls "$root"/opt/tsuyaku/lib/python*/site-packages)
runtime=$(grep -E '^(onnxruntime|torch).*dist-info' <<<"$packages" | cut -d- -f1)
if [ "$target" = cpu ]; then
    [ $added -le $most_added_bytes ] || { echo "the image is too large" >&2; exit 1; }
    expected=onnxruntime
else
    expected=onnxruntime_gpu
fi
[ "$runtime" = $expected ] || { echo "expected only $expected, found $runtime" >&2; exit 1; }

# Serves with loopback as its only network and with no writable folder, and translates for a client
# outside the image. Both targets run on the CPU here.
unshare --net bash -euo pipefail -s "$container" <<'CHECK'
ip link set lo up
root=$(buildah mount "$1")
chown 0:0 "$root/cache"
chmod 755 "$root/tmp" "$root/var/tmp"
buildah run --env TSUYAKU_DEVICE=cpu "$1" tsuyaku serve </dev/null &
server=$!
trap 'kill $server && wait' EXIT
for _ in $(seq 60); do
    buildah run "$1" python /opt/healthcheck.py </dev/null 2>/dev/null && break
    kill -0 $server  # fails if the server has exited
    sleep 3
done
buildah run "$1" python /opt/healthcheck.py </dev/null
[ "$(buildah run "$1" id -u </dev/null)" != 0 ]
python3 -c '
from tsuyaku import Client
with Client("127.0.0.1:50051", timeout=60) as client:
    source, target = client.list_models()[0].language_pairs[0]
    text = "犬が好きです。" if source == "ja" else "The door is open."
    [result] = client.translate([text], source_language=source, target_language=target)
    print(text, "->", result.text)
    assert result.text not in ("", text)
'
# Detection and files import libraries late, so only using them shows that the image has those.
http() { curl --silent --show-error --fail-with-body "127.0.0.1:8080/$1" "${@:2}"; }
http page.js >/dev/null
http detect --form-string q=犬が好きです。 | grep '"ja"'
read -r source target < <(http languages | python3 -c '
import json, sys
print(*next((each["code"], each["targets"][0]) for each in json.load(sys.stdin) if each["targets"]))')
[ "$source" = ja ] && text=犬が好きです。 || text="The door is open."
for name in a.md a.yaml; do
    echo "key: $text" | http translate_file --header "Accept: application/octet-stream" \
        --form "file=@-;filename=$name" --form "source=$source" --form "target=$target" | grep -vF "$text"
done
CHECK
echo "$image passed"
