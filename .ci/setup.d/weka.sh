# Weka and a JDK, to check that Weka reads the ARFF files that we write. The extra `weka` uses the same JVM.
if [ ! -f /usr/share/java/weka.jar ] || ! command -v javac >/dev/null; then
    debian_install weka default-jdk-headless
fi
