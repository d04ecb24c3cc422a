<!-- Ringnorm (Breiman, 1996): a unit normal inside one of twice the standard deviation.
     The inner mean is 2 / sqrt(d), which is what the published DELVE data shows. -->
<dataset name="ringnorm" rows="7400" seed="1" target="class">
  <param name="d" value="20"/>
  <param name="offset" value="2"/>
  <attgen attname="class" type="fixedprob" values="1;2"/>
  <attgen attname="x" count="${d}" type="transition" parent="class">
    <attgen type="normal" stddev="2"/>
    <attgen type="normal" mean="${offset / sqrt(d)}"/>
  </attgen>
</dataset>
