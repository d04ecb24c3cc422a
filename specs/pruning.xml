<!-- Does a larger leaf protect a tree from noisy labels? 80 datasets in 10 replicates, 5 settings. -->
<experiment name="pruning" seed="1">
  <data spec="noisy-labels.xml"/>
  <algorithm name="tree">
    <param name="min_samples_leaf" values="1;5;25"/>
  </algorithm>
  <algorithm name="naive_bayes"/>
  <algorithm name="logistic"/>
  <evaluation method="cv" folds="5"/>
</experiment>
