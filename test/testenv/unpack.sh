# unpack DIR PROGRAM PACKAGE...: unpacks Debian packages into DIR, with the libraries that
# this machine lacks, and leaves DIR/run, which runs PROGRAM.
set -eu
dir=$1 program=$2
shift 2
rm -rf "$dir"
mkdir -p "$dir/apt/lists/partial" "$dir/apt/archives/partial" "$dir/root"
apt() { apt-get -qq -o Dir::State::lists="$dir/apt/lists" -o Dir::Cache="$dir/apt" -o Debug::NoLocking=true "$@"; }
apt update
apt install --download-only --reinstall --no-install-recommends "$@"
for package in "$dir"/apt/archives/*.deb; do
	dpkg-deb --extract "$package" "$dir/root"
done
rm -rf "$dir/apt"

echo '<fontconfig><dir prefix="relative">root/usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' >"$dir/fonts.conf"
cat >"$dir/run.new" <<END
#!/bin/sh
dir=\$(dirname "\$0")
for libraries in "\$dir"/root/lib/*-linux-gnu "\$dir"/root/usr/lib/*-linux-gnu "\$dir"/root/usr/lib/*-linux-gnu/pulseaudio; do
	LD_LIBRARY_PATH=\$libraries\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="\$dir/fonts.conf"
exec "\$dir/root/$program" "\$@"
END
chmod +x "$dir/run.new"
mv "$dir/run.new" "$dir/run"
